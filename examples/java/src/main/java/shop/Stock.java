package shop;

import java.util.HashMap;
import java.util.Map;

public final class Stock {
    private final Map<String, Integer> counts = new HashMap<>();

    public void deliver(String item, int count) {
        counts.merge(item, count, Integer::sum);
    }

    public boolean take(String item) {
        if (counts.getOrDefault(item, 0) == 0) {
            return false;
        }
        deliver(item, -1);
        return true;
    }
}
