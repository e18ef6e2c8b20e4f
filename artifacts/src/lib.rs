//! Checked downloads of the programs that Rudderpost needs.
