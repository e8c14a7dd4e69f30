"""R2Gen-CMN: Chen, Shen, Song and Wan, 2021. It trains on image-report pairs."""
