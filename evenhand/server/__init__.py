"""The production web server: its processes, the worker beside it, slow requests and health checks."""
