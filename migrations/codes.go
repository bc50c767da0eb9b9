package migrations

import "github.com/crdshift/crdshift/internal/migrate/problem"

// The values of Problem.Code among the problems. A later release may add to them.
const (
	// CodeInvalidObject says that the result would be invalid under the new CRD.
	CodeInvalidObject = problem.InvalidObject
	// CodeUnaccountedField says that the result would lose a field that no step names.
	CodeUnaccountedField = problem.UnaccountedField
	// CodeTooLarge says that the result would not fit in etcd.
	CodeTooLarge = problem.TooLarge
	// CodeStepFailed says that a step cannot apply.
	CodeStepFailed = problem.StepFailed
	// CodeRequirementFailed says that a require step does not hold.
	CodeRequirementFailed = problem.RequirementFailed
	// CodeNotIdempotent says that a second run would change the result.
	CodeNotIdempotent = problem.NotIdempotent
	// CodeEmitFailed says that an emitted object is refused.
	CodeEmitFailed = problem.EmitFailed
	// CodeForbidden says that the user lacks a permission.
	CodeForbidden = problem.Forbidden
	// CodeCRDRejected says that the API server does not take the new CRD or the bridge.
	CodeCRDRejected = problem.CRDRejected
	// CodeBackupFailed says that the backup cannot be written. In a rollback it is a warning.
	CodeBackupFailed = problem.BackupFailed
	// CodeStopRefused says that an operator cannot be stopped.
	CodeStopRefused = problem.StopRefused
	// CodeOwnersUnchecked says that owner references cannot be looked for.
	CodeOwnersUnchecked = problem.OwnersUnchecked
	// CodeConversionFailing says that the conversion webhook does not answer. After the finish it is a warning.
	CodeConversionFailing = problem.ConversionFailing
	// CodeWebhookUnreachable says that an admission webhook does not answer.
	CodeWebhookUnreachable = problem.WebhookUnreachable
	// CodeWriteFailed says that the API server refuses an object's write.
	CodeWriteFailed = problem.WriteFailed
	// CodeNamespaceGone says that an object has outlived its namespace, or would move to one that is not there.
	CodeNamespaceGone = problem.NamespaceGone
	// CodeOwnershipLost says that an object's field owners could not be kept.
	CodeOwnershipLost = problem.OwnershipLost
	// CodeWriteAltered says that admission has stripped a field from a write.
	CodeWriteAltered = problem.WriteAltered
	// CodeOldWriter says that someone keeps writing the shape that the run is leaving. When a CRD contracts it is a warning.
	CodeOldWriter = problem.OldWriter
	// CodeInDoubt says that an object may have lost a value, and that a person has to look at it.
	CodeInDoubt = problem.InDoubt
	// CodeEditedSince says that a rollback would lose an edit.
	CodeEditedSince = problem.EditedSince
	// CodeCreatedSince says that a rollback has no old shape for a new object.
	CodeCreatedSince = problem.CreatedSince
	// CodeRollbackFailed says that Options.RollbackOnFailure has not undone the run.
	CodeRollbackFailed = problem.RollbackFailed
	// CodeNotEstablished says that the API server does not or would not serve a CRD, as when its names clash.
	CodeNotEstablished = problem.NotEstablished
	// CodeHistoryConflict says that the CRD has been through other Migrations than the given ones.
	CodeHistoryConflict = problem.HistoryConflict
	// CodeWebhookAge says that the conversion webhook and the CRD are of different releases. In a rollback it is a warning.
	CodeWebhookAge = problem.WebhookAge
	// CodeWebhookDiffers says that the conversion webhook does not make of an object what the Migrations do.
	CodeWebhookDiffers = problem.WebhookDiffers
	// CodeGuardFailed says that Options.Guard cannot be met.
	CodeGuardFailed = problem.GuardFailed
	// CodeNotExpanded says that Options.AcceptOldWrites cannot be met. As a warning it names the old manifests that it does not help.
	CodeNotExpanded = problem.NotExpanded
	// CodeAdmissionFailing says that the webhook configuration for old writes cannot be written. As a warning it says that such writes fail.
	CodeAdmissionFailing = problem.AdmissionFailing
	// CodeNameTaken says that another object has the name of a moved one, or that two would get the same.
	CodeNameTaken = problem.NameTaken
	// CodeTerminating says that an object to move is being deleted.
	CodeTerminating = problem.Terminating
	// CodeNoCopy says that Options.DeleteMoved would delete an original whose copy is gone.
	CodeNoCopy = problem.NoCopy
	// CodeEditedTwice says that both the original and the copy of a moved object have been edited.
	CodeEditedTwice = problem.EditedTwice
	// CodeOwnerOutOfReach says that a move would leave a dependent and its owner in different namespaces. In a rollback it is a warning.
	CodeOwnerOutOfReach = problem.OwnerOutOfReach
	// CodeScopeChanged says that the new CRD has another scope or kind under the same name.
	CodeScopeChanged = problem.ScopeChanged
	// CodeCRDReturned says, in a status or after a rollback, that a CRD stands which prunes what a run has migrated.
	CodeCRDReturned = problem.CRDReturned
	// CodeRunUnfinished says, in a status, that a run or a rollback has not finished.
	CodeRunUnfinished = problem.RunUnfinished
	// CodeRunFailed is anything else that ends a run.
	CodeRunFailed = problem.RunFailed
	// CodeOperatorRunning says that an operator would go on working while the objects change their shape.
	CodeOperatorRunning = problem.OperatorRunning
	// CodeValueLost says that an object lacks a value which the last run has written.
	CodeValueLost = problem.ValueLost
)

// The values of Problem.Code among the warnings.
const (
	// CodeUnchecked says that something could not be judged yet.
	CodeUnchecked = problem.Unchecked
	// CodeDataDestroyed says that a field seems to have been pruned before the run.
	CodeDataDestroyed = problem.DataDestroyed
	// CodeOldManifest says that an unconverted manifest has been applied, and has erased a value.
	CodeOldManifest = problem.OldManifest
	// CodeNotCarried says what does not come along with moved objects.
	CodeNotCarried = problem.NotCarried
	// CodeLeftBehind says that objects stay in a group or a kind which the release seems to have given up.
	CodeLeftBehind = problem.LeftBehind
	// CodeRestored says that the backup supplies a spec that another CRD, or an API server that lags, has pruned.
	CodeRestored = problem.Restored
	// CodeHalfWritten says that an object is between two writes, which the next run completes.
	CodeHalfWritten = problem.HalfWritten
	// CodeStatusReset says that a rollback gives a field of a status the backup's value.
	CodeStatusReset = problem.StatusReset
	// CodeStaleVersion says that owner references or a Helm release may name a version that is going.
	CodeStaleVersion = problem.StaleVersion
	// CodeUnusedMigration says that a Migration concerns no object of the run.
	CodeUnusedMigration = problem.UnusedMigration
	// CodeNameReused says that a step may be taking a new field for an old one of the same name.
	CodeNameReused = problem.NameReused
	// CodeValueDropped says that a forced rollback drops a value that has no way back.
	CodeValueDropped = problem.ValueDropped
	// CodeSuspended says that the bridge does without a scale subresource or a field selector.
	CodeSuspended = problem.Suspended
	// CodeSubresourceRemoved says that the new CRD lacks a subresource of the old one.
	CodeSubresourceRemoved = problem.SubresourceRemoved
	// CodeNotStopped says that an operator to stop does not exist, or that a move is given none.
	CodeNotStopped = problem.NotStopped
	// CodeNotStarted says that a rollback leaves an operator stopped, since it may not know the old shape.
	CodeNotStarted = problem.NotStarted
	// CodeEmitKept says that an emitted object is someone else's, or edited, and stays as it is.
	CodeEmitKept = problem.EmitKept
	// CodeEmitSkipped says that an emitted object's namespace is being deleted.
	CodeEmitSkipped = problem.EmitSkipped
	// CodeLastAppliedKept says that the annotation of kubectl apply could not be converted.
	CodeLastAppliedKept = problem.LastAppliedKept
	// CodeLockLeft says that a lock could not be freed, and will expire.
	CodeLockLeft = problem.LockLeft
	// CodeBackupLeft says that old backups could not be deleted.
	CodeBackupLeft = problem.BackupLeft
	// CodeOutage says that clients may read objects in the wrong shape, or not at all, until the run is finished.
	CodeOutage = problem.Outage
	// CodeHeld says that the hold of an unfinished run stays in force.
	CodeHeld = problem.Held
	// CodeNotHeld says that the cluster or the user can have no hold, so that others can write the fields which the run is moving.
	CodeNotHeld = problem.NotHeld
	// CodeNotExempt says that Options.BypassWebhooks cannot get past one webhook or policy.
	CodeNotExempt = problem.NotExempt
	// CodeNoWebhook says that the new CRD serves versions that differ, and has no conversion webhook.
	CodeNoWebhook = problem.NoWebhook
	// CodeDowngrade says that the new CRD looks older than the one that is installed.
	CodeDowngrade = problem.Downgrade
	// CodePlaceholderCA says that a caBundle holds no certificate.
	CodePlaceholderCA = problem.PlaceholderCA
	// CodeLegacyPruning says that a CRD has the legacy spec.preserveUnknownFields.
	CodeLegacyPruning = problem.LegacyPruning
	// CodeHelmDeletesCRD says that Helm's next upgrade may delete the CRD, with all its objects.
	CodeHelmDeletesCRD = problem.HelmDeletesCRD
	// CodeHelmCannotAdopt says that Helm will refuse a CRD that it has not made.
	CodeHelmCannotAdopt = problem.HelmCannotAdopt
	// CodeHelmSharedCRD says that two Helm releases own the CRD.
	CodeHelmSharedCRD = problem.HelmSharedCRD
	// CodeCRDManaged says that a controller manages the CRD, and will try to put its own copy back.
	CodeCRDManaged = problem.CRDManaged
	// CodeVersionInUse says that clients still watch or write a version which the new CRD does not serve.
	CodeVersionInUse = problem.VersionInUse
	// CodeAdmissionVersion says that an admission webhook or policy is tied to the versions served so far.
	CodeAdmissionVersion = problem.AdmissionVersion
	// CodeFieldDeprecated says that objects set a field which the release deprecates.
	CodeFieldDeprecated = problem.FieldDeprecated
)
