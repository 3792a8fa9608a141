"""Which rows may trade labels, the labellings drawn, and the p-value."""
