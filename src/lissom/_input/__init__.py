"""Reading user input into a `Batch`, and restoring results to the shape of the input."""
