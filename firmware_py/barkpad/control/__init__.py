"""The control socket: its protocol, server, handlers and client."""
