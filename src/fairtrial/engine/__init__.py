"""A trial's life, scheduling, retries and executors."""
