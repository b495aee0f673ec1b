//! Control planes made of plain processes.
