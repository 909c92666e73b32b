package shop;

import java.util.ArrayList;
import java.util.List;

public final class Cart {
    private final List<Long> prices = new ArrayList<>();
    private int discount;

    public Cart add(long cents) {
        prices.add(cents);
        return this;
    }

    public Cart discount(int percent) {
        discount = percent;
        return this;
    }

    public long total() {
        long sum = prices.stream().mapToLong(price -> price).sum();
        return discount == 0 ? sum : sum - Price.percent(sum, discount);
    }
}
