"""Results as terminal tables, plots and pages."""
