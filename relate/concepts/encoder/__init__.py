"""From a user's inputs, through their encoder, to beliefs about the concepts."""
