"""What a tuned model learns from its own errors. docs/learning.md gives the method."""
