"""Network layers shared by the encoders."""
