package dev.mylock.spring;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.mylock.Mylock;
import dev.mylock.MylockException;
import dev.mylock.Statistics;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;

/** Metrics and health. Each part is loaded only if its API is there, and Boot 4 has moved that of health. */
final class Monitoring {
    private static final String HEALTH_IS_ON =
            "${management.health.mylock.enabled:${management.health.defaults.enabled:true}}";

    private Monitoring() {}

    @ConditionalOnClass(MeterBinder.class)
    static final class Metrics {
        @Bean
        MeterBinder mylockMetrics(Mylock client) {
            Statistics counts = client.statistics();
            return registry -> {
                Gauge.builder("mylock.waiting", counts, Statistics::waiting)
                        .description("Callers that wait for a lock")
                        .register(registry);
                Gauge.builder("mylock.held", counts, Statistics::held)
                        .description("Locks that are held")
                        .register(registry);
                FunctionTimer.builder(
                                "mylock.wait",
                                counts,
                                Statistics::granted,
                                it -> it.timeWaited().toMillis(),
                                MILLISECONDS)
                        .description("Waits that ended in a grant")
                        .register(registry);
                FunctionTimer.builder(
                                "mylock.hold",
                                counts,
                                Statistics::released,
                                it -> it.timeHeld().toMillis(),
                                MILLISECONDS)
                        .description("Holds that have ended")
                        .register(registry);
                FunctionCounter.builder("mylock.busy", counts, Statistics::busy)
                        .description("Requests that found their lock busy")
                        .register(registry);
                FunctionCounter.builder("mylock.failed", counts, Statistics::failed)
                        .description("Requests that failed or were interrupted")
                        .register(registry);
                FunctionCounter.builder("mylock.lost", counts, Statistics::lost)
                        .description("Locks that were lost")
                        .register(registry);
            };
        }
    }

    @ConditionalOnClass(HealthIndicator.class)
    @ConditionalOnExpression(HEALTH_IS_ON)
    static final class Boot3Health {
        @Bean
        @ConditionalOnMissingBean(name = "mylockHealthIndicator")
        HealthIndicator mylockHealthIndicator(Mylock client) {
            return () -> {
                try {
                    client.ping();
                    return Health.up().withDetail("database", client.database()).build();
                } catch (MylockException | IllegalStateException e) {
                    return Health.down(e).build();
                }
            };
        }
    }

    @ConditionalOnClass(org.springframework.boot.health.contributor.HealthIndicator.class)
    @ConditionalOnExpression(HEALTH_IS_ON)
    static final class Boot4Health {
        @Bean
        @ConditionalOnMissingBean(name = "mylockHealthIndicator")
        org.springframework.boot.health.contributor.HealthIndicator mylockHealthIndicator(Mylock client) {
            return () -> {
                var health = org.springframework.boot.health.contributor.Health.up();
                try {
                    client.ping();
                    return health.withDetail("database", client.database()).build();
                } catch (MylockException | IllegalStateException e) {
                    return health.down(e).build();
                }
            };
        }
    }
}
