package example.stock;

import dev.mylock.MylockException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
class StockController {
    private final Stock stock;

    StockController(Stock stock) {
        this.stock = stock;
    }

    @GetMapping("/items/{id}")
    int count(@PathVariable long id) {
        return stock.count(id);
    }

    @PutMapping("/items/{id}/{count}")
    void refill(@PathVariable long id, @PathVariable int count) {
        stock.refill(id, count);
    }

    @PostMapping("/items/{id}/take")
    ResponseEntity<String> take(@PathVariable long id) {
        return stock.take(id)
                ? ResponseEntity.ok("taken")
                : ResponseEntity.status(HttpStatus.CONFLICT).body("sold out");
    }

    /** The lock was busy, lost or out of reach. Nothing has committed, so the caller may try again. */
    @ExceptionHandler
    @ResponseStatus(HttpStatus.SERVICE_UNAVAILABLE)
    String notLocked(MylockException e) {
        return e.getMessage();
    }
}
