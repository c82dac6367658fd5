"""Each change as a dialog needs it: its fields, then the core's plan and the core's run."""
