package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class CartTest {
    @Test
    void addsUp() {
        assertEquals(350, new Cart().add(100).add(250).total());
    }

    @Test
    void takesOffADiscount() {
        assertEquals(940, new Cart().add(1045).discount(10).total());
    }
}
