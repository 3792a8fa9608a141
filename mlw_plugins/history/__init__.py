"""From rows to tokens, from tokens to a window's profile, and from a history of profiles to a p-value."""
