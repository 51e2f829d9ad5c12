"""What happens around one tracked test."""
