//! How a move, a copy or a restore has ended.

/// Each `summary` counts the objects, and each `peer` names the other cluster or folder. A dry run ends in a `Would`
/// variant, whose `objects` may be left empty. Restored `clusters` are paused; `flags` are those that a command needs
/// to reach their management cluster.
#[derive(Debug)]
pub enum TransferOutcome {
    WouldMove { objects: Vec<String>, summary: String, to: Option<String> },
    WouldCopy { objects: Vec<String>, summary: String },
    WouldRestore { summary: String, into: Option<String> },
    Away { namespace: String, peer: String },
    NothingLeft { namespace: String, peer: String },
    FromFolder { summary: String, namespace: String, into: String },
    Copied { summary: String, peer: String },
    Restored { summary: String, namespace: String, clusters: Vec<String>, flags: String },
    RestoredAlready,
    TakenOver { namespace: String, peer: String },
    NothingToAbort { namespace: String },
    CopiesDropped { peer: String },
    Aborted { namespace: String, peer: String, remains: Remains },
}

/// What may be left on the other side of a move that was called off.
#[derive(Debug)]
pub enum Remains {
    CopyOfFolder,
    /// The target had been told to act.
    LiveObjects,
    FencedCopies,
}
