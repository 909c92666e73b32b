import math


class Price:
    def __init__(self, cents):
        self.cents = cents

    def rounded(self):
        return math.floor(self.cents + 0.5)

    def __str__(self):
        return f"${self.rounded() / 100:.2f}"
