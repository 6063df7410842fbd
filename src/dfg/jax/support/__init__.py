"""What only this backend needs: padded layouts, and loops that trace."""
