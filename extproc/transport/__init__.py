"""The gRPC servicer: the only code that knows Envoy's messages."""
