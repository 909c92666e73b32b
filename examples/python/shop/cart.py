from shop.price import Price


class Cart:
    def __init__(self, *cents):
        self.items = list(cents)

    def total(self, discount=0):
        return Price(sum(self.items) * (100 - discount) / 100)

    def receipt(self, discount=0):
        return f"{len(self.items)} items: {self.total(discount)}"
