"""The features of a stream's rows, and the two tests of them: a sliding window, and bets on ranks."""
