"""What a timetable asks for, as written: dates, times of day, cron, business days, periods, sessions."""
