"""What lies under --out, and the other files that commands write."""
