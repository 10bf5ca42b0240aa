"""What is made from stored or uploaded evidence: reports, datasets, quality reviews and sample sizes."""
