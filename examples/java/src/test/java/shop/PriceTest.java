package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class PriceTest {
    @Test
    void roundsHalvesUp() {
        assertEquals(3, Price.rounded(5, 2));
    }

    @Test
    void takesAPercentage() {
        assertEquals(105, Price.percent(1045, 10));
    }

    @Test
    void formatsCents() {
        assertEquals("10.05", Price.format(1005));
    }
}
