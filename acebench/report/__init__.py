"""Statistics, tables and pages: functions of the log alone."""
