"""The default plugins of relate. They use only what `relate` exports."""
