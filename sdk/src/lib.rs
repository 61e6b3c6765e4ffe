//! Write providers and policies for the Rouse daemon.
