"""What a learner needs first: encoding, a way with gaps, and balanced classes."""
