"""The HTTP API. A request names no path, and the server keeps nothing about a visitor."""
