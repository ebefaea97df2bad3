# Each collector writes to a Sink, and knows nothing else of the daemon.
