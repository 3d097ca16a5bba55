"""What any run needs: seeds, devices, ranks, jobs and files."""
