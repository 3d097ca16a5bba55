"""From a file to a DataFrame, and from a DataFrame to tensors."""
