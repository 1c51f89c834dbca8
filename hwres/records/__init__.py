"""The stored formats of results and events."""
