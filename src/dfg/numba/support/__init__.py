"""What only this backend needs: its compiler, and the loops that its kernels share."""
