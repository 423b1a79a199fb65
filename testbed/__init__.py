"""What tests and benchmarks share: real servers on loopback, made-up files and the evaluation data."""
