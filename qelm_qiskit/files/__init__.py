"""Tables, results, circuits and states that users bring."""
