"""State machines for the entry, the button, enrolment and lock-out: no I/O and no clock."""
