"""What the measurements show: intervals, winners, and changes since an earlier run."""
