# The words by which language.py judges a text. Write them in lower case.

# A text is missing if it has one of these words, and otherwise only those of the next list.
missing: >-
  nan na n none null nil nat undefined unknown missing empty blank void unavailable available
  applicable pending awaiting awaited tbd tba todo error failed timeout cancelled canceled deleted
  redacted withheld deidentified placeholder sorry unable cannot attached attachment below above
  report reported unreported dictation dictated findings impression conclusion text data result
  results value ref name div false assistant

beside missing: >-
  a an the no not is was be been has to for of on in with and or but yet this that these any see
  please follow given provided found entered recorded generate generated generation load image
  images study exam examination request response output final preliminary i m am can could do as ai
  model language help assist provide interpret analyze analyse view read medical you your it x ray
  rays chest radiology radiologist doctor consult diagnosis diagnose advice

# Words that mark a text as English. Those with an English ending, such as -ed or -ly, need no entry.
english: >-
  the and with without within there this that these those which what when where while whether are
  were been being has have having does did not nor neither either both each any some other another
  than then from into onto upon over under above below between behind beneath beside along around
  through throughout about across against near since during after before again however although
  though otherwise because could would should might may cannot can it its they their them your you
  but if out only very more most less least much many few several same such well yet still now here
  one two three four first second third fourth fifth sixth seventh eighth ninth tenth nothing
  heart lung lungs chest bone bones bony rib ribs spine shoulder shoulders neck breast stomach bowel
  airway airways airspace space spaces field fields wall tissue tissues vessel vessels artery
  arteries vein veins body bodies skin joint joints diaphragm diaphragms hemidiaphragm
  hemidiaphragms hilum knob arch border borders edge outline outlines shadow shadows marking
  markings clavicle clavicles left right upper lower middle mid side sides top high low front
  clear free sharp small mild tiny slight big wide narrow thick thin deep shallow soft new old
  acute chronic unremarkable enlargement size sizes shape width height limits range appearance
  appear appears seen shown show shows remain remains look looks measures lies ends change changes
  evidence disease diseases abnormal abnormalities opacities swelling widening thickening blunting
  scar scars scarring crowding tenting flattening spurring wedging healing worsening improving
  fluid failure overload collapse broken loss thoracic cardiac costophrenic pneumothoraces
  patchy streaky hazy fluffy faint good poor fine healthy worse better larger smaller
  line lines wire wires lead leads tip device devices hardware catheter catheters screw screws
  study view views film films ray xray previous history recommend follow suggest suggests
  suggestive surgery surgical foreign process overall baseline pattern overt midlung followup
  head hip wedge amount somewhat helpful outside true nipple consider safe word words
  effusion effusions atelectasis metastasis infiltrates ptx pna ngt ett chf eff atel wnl nad

# Words of English reports that other languages may have too. Those of phrases.yaml need no entry.
shared: >-
  findings impression indication comparison technique addendum patient date age male female year
  pa ap lat cxr ct mri pet cm mm ml am pm md dr ok ii iii iv svc ivc cabg tb covid ild copd neg nsc
  so he she we by up off also all per via etc due hour day week month time last next today
  thorax hemithorax cardiopulmonary intrathoracic pleura parenchyma bronchial peribronchial
  bronchovascular bronchi bronchus carina tracheal apex apices base basilar biapical lingula
  lingular lobar segment segmental subsegmental infrahilar suprahilar retrosternal subpleural
  diaphragmatic subphrenic sulci sternum scapula humerus humeral cervical lumbar thoracolumbar
  skeletal musculoskeletal skeleton abdomen gastric hiatal hiatus esophagus oesophagus esophageal
  atrium ventricle cava cavoatrial endotracheal nasogastric enteric axilla glenohumeral
  acromioclavicular disc disk endplate anterior posterior medial proximal distal peripheral
  bilateral unilateral diffuse multifocal multiple multilevel unilateral symmetric asymmetric
  volume aeration expansion inflation inspiration inspiratory expiratory rotation position
  alignment caliber calibre level area region portion portable supine upright erect oblique
  intact active benign malignant severe modest early late subacute postoperative nonspecific
  typical atypical usual visible adequate appropriate expected grade status type tension
  elevation deviation displacement compression fusion fixation resection repair graft bypass
  curvature hypertension hypoinflation hypoventilation lucency hyperlucent bronchogram cavity cyst
  tuberculosis sarcoid sarcoidosis bronchitis bronchiolitis asthma trauma injury pectus excavatum
  carinatum dextrocardia situs inversus azygos osteoporosis demineralization implant prosthesis
  pathology anomaly infection cough fever pain dyspnea examination radiographic clinical
  scapular sternal clavicular osteoarthritis attenuation separation ve sm bibas
  rul rml rll lul lll sequela sequelae scan contrast quadrant projection diameter aspect pelvis
  spinal inflammatory destructive irregular calcific obstruction pathologic definitive artifact

# Common words of reports in other languages that neither an accent nor an ending gives away.
foreign: >-
  de del el los las en con sin por una un que se hay ni sem com em uma ao
  derrame pulmonar pulmonares pulmon pulmones pleurales bilaterales neumotorax pneumotorax torax
  corazon condensacion consolidacion opacidad opacidade opacidades normales engrosamiento
  le les des du et est une pas sans avec dans au aux sur droit droite gauche coeur poumon poumons
  epanchement opacite foyer cardiomegalie atelectasie pneumonie oedeme
  il di della nel nella dei che polmone polmonare polmonari torace pneumotorace cuore
  der die das und ist kein keine mit ohne im bei nicht rechts links beidseits herz lunge erguss
  pleuraerguss infiltrat kardiomegalie atelektase fraktur
  het een van geen er zijn linker rechter pleuravocht och og ikke ingen inga bir yok dan tidak
