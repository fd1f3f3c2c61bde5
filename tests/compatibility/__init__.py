"""What each release offered and stored, as it wrote that down, and the tests that hold us to it."""
