"""From text and images to vectors: by n-grams, or by a model that the user names."""
