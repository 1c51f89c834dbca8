"""A connected device in terms of models and steps, and the transports that reach one."""
