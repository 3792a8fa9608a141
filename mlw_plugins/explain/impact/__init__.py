"""What a drift does to a model: its metric on the current rows, estimated or realised, and where it was lost."""
