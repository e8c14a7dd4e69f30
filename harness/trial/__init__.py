"""One trial, in a worker or in the driver."""
