"""Finding or fetching tools, compiling simulators, and the cache that keeps both."""
