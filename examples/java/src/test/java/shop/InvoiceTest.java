package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InvoiceTest {
    @ParameterizedTest
    @CsvSource({"100, Total: 1.19", "250, Total: 2.98"})
    void addsTax(long cents, String text) {
        assertEquals(text, Invoice.of(new Cart().add(cents)));
    }
}
