"""The balance-scale study."""
