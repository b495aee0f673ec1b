//! The controllers beside the add-on controller.
