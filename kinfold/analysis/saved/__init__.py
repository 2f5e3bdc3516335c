"""The saved model's file."""
