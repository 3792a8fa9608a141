"""A scheduled job: `monitor`, one finished window at a time, with its state, its outages and its alerts."""
