package dev.mylock;

/** How a {@linkplain LockSpec#recorded recorded} run has ended, as its holder sees it. */
public enum Ending {
    /** The work succeeded. */
    OK,
    /** The work failed. */
    FAILED,
    /** The work was cut short. */
    STOPPED
}
