/** mylock for Spring Boot. Start at {@link dev.mylock.spring.DistributedLock}. */
package dev.mylock.spring;
