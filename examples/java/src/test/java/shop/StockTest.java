package shop;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class StockTest {
    private final Stock stock = new Stock();

    @BeforeEach
    void waitForTheWarehouse() throws InterruptedException {
        Thread.sleep(500); // Stands for the slow tests of a real suite.
    }

    @Test
    void sellsWhatWasDelivered() {
        stock.deliver("tea", 1);
        assertTrue(stock.take("tea"));
    }

    @Test
    void refusesWhatIsSoldOut() {
        assertFalse(stock.take("tea"));
    }
}
